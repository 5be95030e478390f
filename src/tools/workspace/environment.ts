const SECRET_NAMES = [
  /SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING/i,
  /(KEY|TOKEN|AUTH|AUTHORIZATION|COOKIE)S?(?![a-z])/i,
  /(^|_)(PASS|PAT|CREDS|JWT|DSN)(_|$)|_PWD$/i,
  /^(HOLDFAST|TEMPORAL)_|^OTEL_.*HEADERS$/,
  // These often carry a token, and git refuses to start when only some of them are set.
  /^GIT_CONFIG_(COUNT|KEY_|VALUE_)/,
];

const SECRET_VALUES = [
  /:\/\/[^\s/:@]*:\S+@|https?:\/\/[^\s/@]+@/i,
  /(password|pwd|secret|token|api_?key)=/i,
  /-----BEGIN [A-Z ]*PRIVATE KEY/,
];

/** Keeps secrets from reaching the model by accident, as through `env`. It does not stop a command that seeks them. */
export const withoutSecrets = (env: NodeJS.ProcessEnv): NodeJS.ProcessEnv =>
  Object.fromEntries(
    Object.entries(env).filter(
      ([name, value = '']) =>
        !SECRET_NAMES.some((secret) => secret.test(name)) && !SECRET_VALUES.some((secret) => secret.test(value)),
    ),
  );
