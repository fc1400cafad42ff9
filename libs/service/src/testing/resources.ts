import { LOGINS } from '#protocol';
import { ProcessControl } from '../process-control';
import { openResources } from '../resources';
import { loadSettings } from '../settings';

/** Connects to test servers as a process with every service does. */
export async function connectProcess(env: Record<string, string>, logger: any) {
  const [login, settings, control] = [LOGINS.service('all'), loadSettings(env), new ProcessControl(logger)];
  const resources = await openResources(login, settings, logger, control);
  const close = () => {
    control.beginStopping();
    return resources.close();
  };
  return { ...resources, ...resources.stores, login, settings, logger, control, close };
}

export type TestProcess = Awaited<ReturnType<typeof connectProcess>>;
