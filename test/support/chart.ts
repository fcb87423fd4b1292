import { DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { CHART, RELEASE } from './cluster.ts';
import { run } from './processes.ts';
import { tool } from './tools.ts';

/** `helm template`, which asks no cluster. */
export function renderChart(values: object = {}, ...flags: string[]): Promise<string> {
  const args = ['template', RELEASE, CHART, `--namespace=${DEFAULT_NAMESPACE}`, '--values=-', ...flags];
  return run(tool('helm'), args, { input: JSON.stringify(values) });
}

export function findManifest(manifests: any[], kind: string, name: string): any {
  return manifests.find((each) => each.kind === kind && each.metadata.name === name);
}

/** What a workload's first container passes to `node`, ahead of the program. */
export function nodeFlagsOf(workload: any): string[] {
  const [, ...args]: string[] = workload.spec.template.spec.containers[0].command;
  const program = args.findIndex((arg) => !arg.startsWith('-'));
  return args.slice(0, program);
}
