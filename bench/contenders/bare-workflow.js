const { proxyActivities } = require('@temporalio/workflow');

const { model, tool } = proxyActivities({ startToCloseTimeout: '30s' });

exports.reader = async (task) => {
  let reply = await model({ role: 'user', content: task });
  while (reply.tool_calls) reply = await model(await tool(reply.tool_calls[0]));
  return reply.content;
};
