const { proxyActivities, proxyLocalActivities } = require('@temporalio/workflow');

const timeouts = { startToCloseTimeout: '30s' };
const { model } = proxyActivities(timeouts);

exports.reader = async (task, local) => {
  const { tool } = (local ? proxyLocalActivities : proxyActivities)(timeouts);
  let reply = await model({ role: 'user', content: task });
  while (reply.tool_calls) reply = await model(await tool(reply.tool_calls[0]));
  return reply.content;
};
