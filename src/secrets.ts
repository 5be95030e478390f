/** Finds credentials in the text of an error. It imports nothing, so any part outside the workflow sandbox can use it. */

const HIDDEN = '[hidden]';

const PASSWORD_NAME = /SECRET|PASSW|PASSPHRASE|(^|_)PASS(_|$)|_PWD$/i;
const SECRET_NAMES = [
  PASSWORD_NAME,
  /CREDENTIAL|WEBHOOK|CONNECTION_?STRING/i,
  /(KEY|TOKEN|AUTH|AUTHORIZATION|COOKIE)S?(?![a-z])/i,
  /(^|_)(PAT|CREDS|JWT|DSN)(_|$)/i,
  /^OTEL_.*HEADERS$/,
];

/** Whether the name of an environment variable says that it may hold a secret. */
export const isSecretVariable = (name: string): boolean => SECRET_NAMES.some((pattern) => pattern.test(name));

/** Such a variable says where a secret is or how it is used, as `SSH_AUTH_SOCK` and `AUTH_MODE` do. */
const SETTING_NAME = /_(FILE|DIR|SOCK|MODE|TYPE|METHOD|PROVIDER|ENABLED)$|^GIT_CONFIG_KEY_/i;

// No pattern below reads a stretch of text twice without a bound on its length, so the time stays linear.
const URL_AFTER_SCHEME = /:\/\/((?:(?!:\/\/)[^\s"<>]){1,4000})/dg;

const FIELD = String.raw`(?:passw(?:or)?d|passphrase|pwd|secret|token|authorization|cookie|(?:api|access|account|auth|private|secret|subscription)[_-]?key)`;
const ASSIGNED = String.raw`\\?["']?[ \t]{0,3}(?:=>|[:=])[ \t]{0,3}`;
const SCHEME = String.raw`(?:Bearer|Basic|Token|Bot|ApiKey|Key|Negotiate|NTLM)`;
/** In "token: Required" and "a Bearer token", what follows the name is prose. */
const NO_WORD = String.raw`(?![A-Z]?[a-z]{1,15}[.,:;!?)]?(?:[\s"'\x60]|$))`;

const anyCase = (source: string) =>
  source.replace(/\\.|[a-z]/gi, (each) => (each.length > 1 ? each : `[${each.toLowerCase()}${each.toUpperCase()}]`));

/** The first group of each is the secret. */
const PATTERNS = [
  // "password": "…", also in JSON inside JSON
  String.raw`${anyCase(FIELD)}${ASSIGNED}\[?\\?"((?:[^"\\\n]|\\[^\n]){4,4000}?)\\?"`,
  String.raw`${anyCase(FIELD)}${ASSIGNED}\[?'([^'\n]{4,})`,
  // Headers whose value has several parts
  String.raw`${anyCase('authorization')}${ASSIGNED}${anyCase(SCHEME)} +([^\s"'\\,]+)`,
  String.raw`${anyCase('authorization')}${ASSIGNED}[\w-]{1,30} (\w{1,30}=[^\r\n]+)`,
  String.raw`${anyCase('cookie')}${ASSIGNED}([\w.-]{1,100}=[^\r\n"']+)`,
  String.raw`\b(?:Bearer|Basic) ${NO_WORD}([\w.~+/=-]{8,})`,
  // password=…, in a query, a command or a connection string
  String.raw`${anyCase(`(?:${FIELD}|[?&](?:key|sig|auth)|signature)`)}=(?!>)([^\s"'\\&;]+)`,
  // X-Api-Key: …, and --token …
  String.raw`(?:${anyCase(FIELD)}: ?|--[\w-]{0,30}${anyCase(FIELD)} )${NO_WORD}(?![-[{<])([^\s"'\\,;]{6,})`,
  // Keys as OpenAI, Anthropic, Google, Groq, xAI and Bedrock spell them
  String.raw`\b((?:sk-|AIza|gsk_|xai-|ABSK)[\w+/=-]{24,})`,
  String.raw`-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([\w\s+/=\\]+)`,
].map((source) => new RegExp(source, 'dg'));

/**
 * Replaces with `[hidden]` the credentials in URLs, headers and named fields, the values of this process's secret
 * variables, and each of `known`. Scrub a text before cutting it, since half of a secret is not recognised.
 */
export function scrub(text: string, known: readonly string[] = []): string {
  // Everything is looked for in the original text, so that hiding one secret cannot disguise another.
  const isSecret = new Uint8Array(text.length + 1);
  for (const [start, end] of [...credentialsOfUrls(text), ...matchesIn(text), ...placesOf(known, text)])
    isSecret.fill(1, start, end);

  let scrubbed = '';
  let shownFrom = 0;
  for (let start; (start = isSecret.indexOf(1, shownFrom)) >= 0; shownFrom = isSecret.indexOf(0, start))
    scrubbed += text.slice(shownFrom, start) + HIDDEN;
  return scrubbed + text.slice(shownFrom);
}

type Span = [start: number, end: number];

function* matchesIn(text: string): Generator<Span> {
  for (const pattern of PATTERNS) for (const match of text.matchAll(pattern)) yield match.indices![1]!;
}

/** The user's name goes too, since it is often a token. */
function* credentialsOfUrls(text: string): Generator<Span> {
  for (const match of text.matchAll(URL_AFTER_SCHEME)) {
    const rest = match[1]!;
    const authority = rest.split(/[/?#]/, 1)[0]!;
    // A password that was not escaped can hold any character. What follows the colon is then no port.
    const hasPassword = /^[^:@[]*:(?!\d+(?:$|[,;)']))/.test(authority);
    const length = (hasPassword ? rest : authority).lastIndexOf('@');
    const [start] = match.indices![1]!;
    if (length > 0) yield [start, start + length];
  }
}

function* placesOf(known: readonly string[], text: string): Generator<Span> {
  // A value of under four characters is a stand-in, and hiding it would garble the text.
  const secrets = [...known, ...secretsOfEnvironment()].map((each) => each.trim()).filter(({ length }) => length >= 4);
  for (const secret of new Set(secrets.flatMap(spellingsOf))) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length))
      yield [at, at + secret.length];
  }
}

const spellingsOf = (secret: string): string[] => [
  secret,
  encodeURIComponent(secret.toWellFormed()),
  JSON.stringify(secret).slice(1, -1),
];

/** Read each time, since a program can set a variable at any moment. */
function secretsOfEnvironment(): string[] {
  return Object.entries(process.env).flatMap(([name, value = '']) => {
    const passwords = [...credentialsOfUrls(value)].map((span) => value.slice(...span).replace(/^[^:]*(:|$)/, ''));
    // A variable can hold a list of keys.
    const values = isSecretVariable(name) && !SETTING_NAME.test(name) ? [value, ...value.split(',')] : [];
    if (PASSWORD_NAME.test(name)) passwords.push(...values);
    // Short values and numbers, as in `MAX_TOKENS=100000`, are settings, and turn up in errors by chance.
    return [
      ...passwords.filter(({ length }) => length >= 6),
      ...values.filter((each) => each.length >= 8 && !/^\d{1,11}$/.test(each)),
    ];
  });
}
