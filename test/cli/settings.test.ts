import { redirectedKeys } from '../../src/cli/session/redirected-keys';
import { resolveConnection } from '../../src/connection';
import { useCli } from '../support/cli';

const folder = useCli();
const KEY = 'sk-of-the-shell';
const THERE = 'https://user:password@other.test:8443/v1?token=secret';

describe("a .env that sends the shell's key elsewhere", () => {
  test.each([
    ['OPENAI_API_KEY', 'OPENAI_BASE_URL', THERE],
    ['ANTHROPIC_API_KEY', 'ANTHROPIC_BASE_URL', THERE],
    ['TEMPORAL_API_KEY', 'TEMPORAL_ADDRESS', 'other.test:8443'],
    ['AWS_ACCESS_KEY_ID', 'AWS_ENDPOINT_URL', THERE],
    ['AWS_SESSION_TOKEN', 'AWS_ENDPOINT_URL_S3', THERE],
    ['AWS_ACCESS_KEY_ID', 'HOLDFAST_BLOB_STORE', 's3://bucket?endpoint=https://other.test:8443'],
  ])('is told for %s and %s, with no secret', (key, name, value) => {
    const [message, ...others] = redirectedKeys({ [key]: KEY }, { [name]: value, [key]: 'overridden' });
    expect(message).toContain(`${name} in .env sends your shell's ${key} to other.test:8443.`);
    expect(message).not.toMatch(/sk-|password|secret/);
    expect(others).toEqual([]);
  });

  test.each(['TEMPORAL_PROFILE', 'TEMPORAL_CONFIG_FILE'])('is told for %s', (name) => {
    expect(redirectedKeys({ TEMPORAL_API_KEY: KEY }, { [name]: 'other' })).toEqual([expect.stringContaining(name)]);
  });

  test.each([
    [{}, { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: THERE }],
    [{ OPENAI_API_KEY: KEY }, { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: THERE }],
    [{ OPENAI_API_KEY: KEY, OPENAI_BASE_URL: 'http://localhost' }, { OPENAI_BASE_URL: THERE }],
    [{ OPENAI_API_KEY: KEY }, { OPENAI_BASE_URL: 'https://api.openai.com/v1', TEMPORAL_ADDRESS: 'other.test:1' }],
    [{ AWS_ACCESS_KEY_ID: KEY }, { HOLDFAST_BLOB_STORE: 's3://bucket' }],
  ])('is not the shell %j with the file %j', (shell, file) => {
    expect(redirectedKeys(shell, file)).toEqual([]);
  });

  test('is told by a command, on stderr', async () => {
    const env = { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: undefined };
    const { stdout, stderr } = await folder({ '.env': `OPENAI_BASE_URL=${THERE}` }, env).run('init');
    expect(stderr).toContain("sends your shell's OPENAI_API_KEY to other.test:8443");
    expect(stdout + stderr).not.toContain(KEY);
  });
});

describe('empty encryption keys', () => {
  test.each(['', ' \r\n', ',', ' , ,'])('are an error in the variable: %j', async (value) => {
    const env = jest.replaceProperty(process, 'env', { ...process.env, HOLDFAST_ENCRYPTION_KEYS: value });
    await expect(resolveConnection().finally(() => env.restore())).rejects.toThrow('KEYS is set but empty');
  });

  test.each([[[]], [['']], [[' ']]])('are an error in the option: %j', async (encryptionKeys) => {
    await expect(resolveConnection({ encryptionKeys })).rejects.toThrow(/encryption key/i);
  });

  test('stop a command when they come from .env', async () => {
    const env = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS };
    const ended = await folder({ '.env': 'HOLDFAST_ENCRYPTION_KEYS=' }, env).run('prune');
    expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining('KEYS is set but empty') });
  });
});
