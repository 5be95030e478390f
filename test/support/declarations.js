// TypeScript's view of the built package, as a user's strict project has it.
const path = require('node:path');
const ts = require('typescript');

const STRICT = {
  strict: true,
  noEmit: true,
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.Preserve,
  moduleDetection: ts.ModuleDetectionKind.Force,
  lib: ['lib.es2024.d.ts', 'lib.esnext.disposable.d.ts'],
  types: ['node'],
};

/** `texts` holds files that are not on disk, by their path. */
function compile(files, { texts = new Map(), ...options } = {}) {
  const host = ts.createCompilerHost({ ...STRICT, ...options });
  host.readFile = (file) => texts.get(file) ?? ts.sys.readFile(file);
  host.fileExists = (file) => texts.has(file) || ts.sys.fileExists(file);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeErrors;
  return ts.createProgram([...files, ...texts.keys()], { ...STRICT, ...options }, host);
}

/** The errors in the given files and in Holdfast's declarations. Other packages' declarations are not ours to mend. */
function errorsIn(program, dist) {
  const roots = new Set(program.getRootFileNames());
  const ours = program.getSourceFiles().filter(({ fileName }) => roots.has(fileName) || fileName.startsWith(dist));
  return [
    ...program.getOptionsDiagnostics(),
    ...ours.flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]),
  ].map(({ file, start, messageText }) => {
    const place = file && `${path.relative('.', file.fileName)}:${file.getLineAndCharacterOfPosition(start).line + 1}`;
    return `${place ?? 'options'}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
  });
}

module.exports = { compile, errorsIn };
