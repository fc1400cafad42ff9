import { existsSync, readFileSync } from 'node:fs';

/** What decides where this machine can get its servers. */
export interface System {
  platform: NodeJS.Platform;
  arch: string;
  /** `ID` in /etc/os-release, then each of `ID_LIKE`. */
  distributions: string[];
  /** The name of its release in its base's package archive, such as `bookworm` or `noble`. */
  suite?: string;
}

export function parseOsRelease(text: string): Pick<System, 'distributions' | 'suite'> {
  const field = (name: string): string | undefined =>
    new RegExp(`^${name}=["']?([^"'\\n]+)`, 'm').exec(text)?.[1];
  return {
    distributions: [field('ID'), field('ID_LIKE')].flatMap((ids) => ids?.split(' ') ?? []),
    suite: field('UBUNTU_CODENAME') ?? field('DEBIAN_CODENAME') ?? field('VERSION_CODENAME'),
  };
}

export function thisSystem(): System {
  const { platform, arch } = process;
  const text = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  return { platform, arch, ...parseOsRelease(text) };
}
