export { serveHttp, serveStandardStreams } from './transports';
export type { BusAccess } from './tool';
export { type HostedTask, serveTask } from './task-server';
