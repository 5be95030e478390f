// Files whose bytes start as their format's do. No provider reads them, so the rest is filler.
const { randomBytes } = require('node:crypto');

/** By default it has 1,600 tokens. */
function png(name = 'chart.png', size = 200, [width, height] = [1376, 992]) {
  const data = Buffer.concat([Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex'), randomBytes(size - 16)]);
  data.writeUInt32BE(width, 16);
  data.writeUInt32BE(height, 20);
  return { name, data };
}
const pdf = (name = 'bill.pdf', pages = 1) => ({
  name,
  data: Buffer.from(`%PDF-1.4\n% ${name}\n<< /Type /Pages >>\n${'<< /Type /Page >>\n'.repeat(pages)}`),
});
const base64 = ({ data }) => data.toString('base64');

module.exports = { png, pdf, base64 };
