// Files whose bytes start as their format's do. No provider reads them, so the rest is filler.
const { randomBytes } = require('node:crypto');

const png = (name = 'chart.png', size = 200) => ({
  name,
  data: Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), randomBytes(size - 8)]),
});
const pdf = (name = 'bill.pdf', pages = 1) => ({
  name,
  data: Buffer.from(`%PDF-1.4\n% ${name}\n<< /Type /Pages >>\n${'<< /Type /Page >>\n'.repeat(pages)}`),
});
const base64 = ({ data }) => data.toString('base64');

module.exports = { png, pdf, base64 };
