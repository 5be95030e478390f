/**
 * Keeps what V8 has compiled from one command to the next, since compiling a thousand modules is much of a command's
 * start. Node does this itself from 22.8 on. The packages that do it for Node 20 break `import()`.
 */
import fs from 'node:fs';
import Module, { createRequire } from 'node:module';
import path from 'node:path';
import v8 from 'node:v8';
import vm from 'node:vm';
import { crc32 } from 'node:zlib';
import envPaths from 'env-paths';

type Compile = (this: Module, source: string, filename: string, format?: string) => unknown;
type Entries = Map<string, { checksum: number; data: Buffer }>;

const OWN_CODE = path.join(__dirname, '..', path.sep);
/** The large CommonJS packages that Holdfast loads. Users' code is left to Node. */
const PACKAGES = /node_modules[\\/](@temporalio|@grpc|@pydantic|protobufjs|rxjs|zod|openai)[\\/]/;

export function cacheCompiledCode(): void {
  const folder = path.join(envPaths('holdfast', { suffix: '' }).cache, 'code');
  const { enableCompileCache } = Module as { enableCompileCache?: (folder: string) => unknown };
  if (enableCompileCache) return void enableCompileCache(folder);

  const file = path.join(folder, `${process.version}-${process.arch}-${crc32(OWN_CODE)}`);
  const entries = read(file);
  const compiled = new Map<string, { checksum: number; script: vm.Script }>();
  const prototype = Module.prototype as unknown as { _compile: Compile };
  const compileAsUsual = prototype._compile;

  prototype._compile = function (source, filename, format) {
    const isOurs = filename.startsWith(OWN_CODE) || PACKAGES.test(filename);
    if (!isOurs || format === 'module' || /^#!|\bimport\(/.test(source))
      return compileAsUsual.call(this, source, filename, format);
    // V8 checks only that the source has the same length.
    const checksum = crc32(source);
    const entry = entries.get(filename);
    const cachedData = entry?.checksum === checksum ? entry.data : undefined;
    const script = new vm.Script(Module.wrap(source), { filename, cachedData });
    if (!cachedData || script.cachedDataRejected) compiled.set(filename, { checksum, script });
    const run = script.runInThisContext() as (...args: unknown[]) => unknown;
    return run.call(this.exports, this.exports, createRequire(filename), this, filename, path.dirname(filename));
  };

  // By now V8 has also compiled the functions that ran.
  process.once('exit', () => {
    if (compiled.size === 0) return;
    for (const [name, { checksum, script }] of compiled)
      entries.set(name, { checksum, data: script.createCachedData() });
    write(file, entries);
  });
}

/** V8 can crash on damaged code, so the file begins with a checksum. */
function read(file: string): Entries {
  try {
    const bytes = fs.readFileSync(file);
    if (bytes.readUInt32BE() === crc32(bytes.subarray(4))) return v8.deserialize(bytes.subarray(4)) as Entries;
  } catch {
    // There is no cache yet.
  }
  return new Map();
}

function write(file: string, entries: Entries): void {
  const body = v8.serialize(entries);
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32BE(crc32(body));
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    fs.writeFileSync(file, Buffer.concat([checksum, body]));
  } catch {
    // A command works without the cache.
  }
}
