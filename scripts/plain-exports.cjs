// A plugin for `nest build`. TypeScript compiles each re-export to a getter, and V8 can inline no call through
// one. The libraries named in nest-cli.json are called for every event, so their index files export plain values.
const COPY_EXPORTS = 'module.exports = { __esModule: true, ...exports }';

exports.after =
  ({ libraries }) =>
  ({ factory }) =>
  (file) => {
    if (!libraries.some((name) => file.fileName.endsWith(`libs/${name}/src/index.ts`))) return file;
    const copy = factory.createExpressionStatement(factory.createIdentifier(COPY_EXPORTS));
    return factory.updateSourceFile(file, [...file.statements, copy]);
  };
