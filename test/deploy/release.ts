import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { Child } from '#launcher';
import { find, podTemplateOf, render, tool, workloadOf } from './chart';
import { type Container, expectOk, Machine } from './machine';

type Files = Record<string, string>;

/** The rendered chart, with this class in the place of a node. */
export class Release extends Machine {
  readonly secrets: Record<string, Files> = {};
  private objects: any[] = [];
  private readonly pods = new Map<string, { spec: any; container: Container; child: Child }>();

  render(values: object) {
    this.objects = render(values);
  }

  /** Starts every pod of NATS, and one of any other component, and waits for their probes. */
  async start(...names: string[]) {
    const started = names.flatMap((component) => {
      const workload = workloadOf(this.objects, component);
      const { name } = workload.metadata;
      const nodes = Array.from({ length: workload.spec.replicas }, (_, i) => `${name}-${i}`);
      return (component === 'nats' ? nodes : [name]).map((pod) => {
        const [spec] = podTemplateOf(workload).spec.containers;
        const container = this.containerOf(workload, pod);
        const child = this.add(container, async () => {
          for (const probe of [spec.startupProbe, spec.livenessProbe, spec.readinessProbe])
            if (probe) await this.probe(pod, spec, probe);
        });
        this.pods.set(pod, { spec, container, child });
        return child.start();
      });
    });
    await Promise.all(started);
  }

  /** Runs a command, by default its own, in a pod of that workload. */
  exec(kind: string, name: string, command?: string[]) {
    const container = this.containerOf(find(this.objects, kind, name), name);
    const { file, args, ...options } = this.invocation(container, command);
    return tool(file, args, options);
  }

  /** Ends a pod as Kubernetes does, and says how it ended. */
  async evict(pod: string) {
    const { spec, container, child } = this.pods.get(pod)!;
    if (spec.lifecycle) {
      const { file, args, ...options } = this.invocation(container, spec.lifecycle.preStop.exec.command);
      tool(file, args, options);
    }
    await child.stop();
    return child.exited();
  }

  private async probe(pod: string, { ports }: any, { httpGet, tcpSocket }: any) {
    const { containerPort } = ports.find(({ name }: any) => name === (httpGet ?? tcpSocket).port);
    if (httpGet) return expectOk(`http://${this.addressOf(pod)}:${containerPort}${httpGet.path}`);
    const socket = connect(containerPort, this.addressOf(pod));
    await once(socket, 'connect');
    socket.destroy();
  }

  private containerOf(workload: any, name: string): Container {
    const { containers, volumes = [] } = podTemplateOf(workload).spec;
    const [{ command, env, volumeMounts }] = containers;
    const mounts: Files = {};
    const mounted = volumeMounts.map((mount: any) => {
      const volume = volumes.find((each: any) => each.name === mount.name);
      const claim = volume?.persistentVolumeClaim?.claimName;
      return [(mounts[mount.mountPath] = claim ? this.folder(claim) : this.folder(name, mount.name)), volume];
    });
    for (const [folder, volume] of mounted) {
      for (const [file, text] of Object.entries(this.filesOf(volume)))
        writeFileSync(join(folder, file), volume.configMap ? this.localize(text, { name, mounts }) : text);
    }
    return { name, command, mounts, env: this.environmentOf(env, name) };
  }

  private filesOf({ configMap, secret, projected }: any = {}): Files {
    if (configMap) return find(this.objects, 'ConfigMap', configMap.name).data;
    if (secret) return this.secrets[secret.secretName]!;
    const sources = (projected?.sources ?? []).map((source: any) => source.secret);
    return Object.fromEntries(
      sources.flatMap(({ name, items }: any) =>
        items.map(({ key, path }: any) => [path, this.secrets[name]![key]]),
      ),
    );
  }

  private environmentOf(variables: any[], pod: string) {
    const env: Files = {};
    for (const {
      name,
      value,
      valueFrom: { secretKeyRef, fieldRef, resourceFieldRef } = {} as any,
    } of variables) {
      if (secretKeyRef) env[name] = this.secrets[secretKeyRef.name]![secretKeyRef.key]!;
      else if (fieldRef) env[name] = pod;
      else if (resourceFieldRef) env[name] = String(2 * 1024 ** 3);
      else
        env[name] = value.replace(/\$\$|\$\((\w+)\)/g, (_: string, other?: string) =>
          other ? env[other] : '$',
        );
    }
    return env;
  }
}
