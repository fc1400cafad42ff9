export * from './async';
export * from './fifo';
export * from './flat-map';
export * from './logger';
export * from './random';
export * from './time';
