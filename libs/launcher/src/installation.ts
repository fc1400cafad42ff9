import { dirname, join } from 'node:path';
import type { ServiceName } from '#protocol';

const APPS = join(dirname(require.resolve('remit-bus/package.json')), 'dist/apps');

/** The built `remit` command. */
export const CLI = join(APPS, 'cli/src/main.js');

/** The built module that exports a service's definition. */
export const moduleOf = (service: ServiceName): string => join(APPS, service, `src/${service}.module.js`);
