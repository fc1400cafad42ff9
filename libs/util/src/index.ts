export * from './async';
export { Fifo } from './fifo';
export { flatMap } from './flat-map';
export * from './logger';
export { randomText } from './random';
export { iso, msOf } from './time';
