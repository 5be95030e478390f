import { isSecretVariable } from '../../secrets';

/** Not all of these are secret, but no command gets them. */
const WITHHELD_NAMES = [
  /^(HOLDFAST|TEMPORAL)_/,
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
        !isSecretVariable(name) &&
        !WITHHELD_NAMES.some((withheld) => withheld.test(name)) &&
        !SECRET_VALUES.some((secret) => secret.test(value)),
    ),
  );
