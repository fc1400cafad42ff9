export * from './async';
export { Counts } from './counts';
export { Fifo } from './fifo';
export { flatMap } from './flat-map';
export * from './logger';
export { randomText } from './random';
export { iso, msOf } from './time';
