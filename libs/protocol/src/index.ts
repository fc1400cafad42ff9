export * from './budget';
export * from './commands';
export * from './envelope';
export * from './errors';
export * from './fields';
export * from './frames';
export {
  endOfString,
  isJsonObject,
  mayHoldExactNumber,
  merge,
  parseJson,
  stringifyJson,
  withFields,
} from './json';
export * from './limits';
export * from './messages';
export * from './names';
export type * from './notices';
export { ExactNumber } from './numbers';
export * from './operations';
export * from './validation';
export * from './signatures';
export * from './text';
export * from './version';
