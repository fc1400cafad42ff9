export { serveHttp, serveStandardStreams } from './transports';
export type { Port } from './tool';
export { type HostedTask, serveTask } from './task-server';
