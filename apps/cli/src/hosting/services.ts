import { pathToFileURL } from 'node:url';
import { moduleOf } from '#launcher/installation';
import { type ServiceName, SERVICES } from '#protocol/names';
import {
  loadSettings,
  type RunningProcess,
  serve,
  type ServiceDefinition,
  type Settings,
  SettingsError,
} from '#service';
import { type Lifetime, runUntilStopped } from '#service/lifetime';
import { UsageError } from '../failure';

/** A bad setting is a bad argument, wherever it is noticed. */
function asUsageError(error: unknown): never {
  throw error instanceof SettingsError ? new UsageError(error.message) : error;
}

export function readSettings(env: NodeJS.ProcessEnv): Settings {
  try {
    return loadSettings(env);
  } catch (error) {
    asUsageError(error);
  }
}

async function definitionOf(name: ServiceName): Promise<ServiceDefinition> {
  const app = (await import(pathToFileURL(moduleOf(name)).href)) as { service: ServiceDefinition };
  return app.service;
}

export const loadServices = (names: ServiceName[] | 'all'): Promise<ServiceDefinition[]> =>
  Promise.all((names === 'all' ? SERVICES : names).map(definitionOf));

/** Runs services in this process for the rest of its lifetime. They log to stdout, or to `logFile`. */
export async function host(
  definitions: ServiceDefinition[],
  settings: Settings,
  lifetime: Lifetime,
  logFile?: string,
): Promise<RunningProcess> {
  const running = await serve(definitions, settings, logFile).catch(asUsageError);
  lifetime.onStop(() => running.close());
  return running;
}

export function serveUntilStopped(names: ServiceName[] | 'all'): Promise<void> {
  return runUntilStopped(async (lifetime) => {
    const settings = readSettings(process.env);
    await host(await loadServices(names), settings, lifetime);
  });
}
