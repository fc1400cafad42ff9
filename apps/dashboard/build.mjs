// Bundles the page into dist/apps/dashboard, which the gateway serves. `tsc -p apps/dashboard` checks its types.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const here = import.meta.dirname;
const outdir = join(here, '../../dist/apps/dashboard');

const { outputFiles } = await build({
  entryPoints: { app: join(here, 'src/main.tsx') },
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox129', 'safari17.5'],
  // The browser build of the Markdown parser decodes entities with innerHTML, which the page's policy forbids.
  conditions: ['worker'],
  write: false,
});

mkdirSync(outdir, { recursive: true });
cpSync(join(here, 'public'), outdir, { recursive: true });
for (const { path, contents } of outputFiles) {
  writeFileSync(path, contents);
  writeFileSync(`${path}.gz`, gzipSync(contents));
}
