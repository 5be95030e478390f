/** Serves the console. It is one page with its script and style inside, so it needs no path of its own. */

/** What `scripts/build-console.js` makes of `console/`. */
interface BuiltPage {
  html: string;
  /** The hashes of the page's script and style, as sources of a content security policy. */
  script: string;
  style: string;
}

export function consolePage(): Response {
  // A bundler follows a `require`, and would leave behind a file that is read. The path holds from src/ and from dist/.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { html, script, style } = require('../../dist/console.json') as BuiltPage;
  const policy = [
    "default-src 'none'",
    `script-src ${script}`,
    `style-src ${style}`,
    "connect-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ];
  return new Response(html, {
    headers: {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': policy.join('; '),
      'x-content-type-options': 'nosniff',
      'referrer-policy': 'same-origin',
      'cache-control': 'no-cache',
    },
  });
}
