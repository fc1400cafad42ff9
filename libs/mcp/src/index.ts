export { serveHttp, serveStandardStreams } from './transports';
export type { Port } from './tool';
