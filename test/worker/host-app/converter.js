// A payload converter of the application's own, which the default one cannot read.
const { CompositePayloadConverter, JsonPayloadConverter, UndefinedPayloadConverter } = require('@temporalio/common');

const json = new JsonPayloadConverter();
const encoding = new TextEncoder().encode('json/boxed');
const boxed = {
  encodingType: 'json/boxed',
  toPayload: (value) => ({ ...json.toPayload([value]), metadata: { encoding } }),
  fromPayload: (payload) => json.fromPayload(payload)[0],
};

exports.payloadConverter = new CompositePayloadConverter(new UndefinedPayloadConverter(), boxed, json);
