import type { Order, Trial } from './trial';

/** However a trial goes, it ends by itself. */
const LIMIT_MS = 60 * 60_000;

async function main({ module, name, options }: Order): Promise<void> {
  const { trials } = (await import(module)) as { trials: Record<string, Trial> };
  const result = await (trials[name] as Trial)(options);
  process.send?.(result, () => process.exit(0));
}

setTimeout(() => process.exit(1), LIMIT_MS);
process.on('SIGINT', () => process.exit(1));
void main(JSON.parse(process.argv[2] as string) as Order);
