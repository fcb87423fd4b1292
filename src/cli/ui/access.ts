// Finds out what the user may read, so that the page can show that much and say what is missing.
import { UserError } from '../../api/errors.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { type KubeObject, NAMESPACES, NODES, pathOf, PODS, type Resource } from '../../kube/resources.ts';
import { TEST_PROFILES } from '../../kube/testprofiles.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';

export interface Access {
  /** The one namespace in sight, or undefined for all. */
  namespace: string | undefined;
  listable: Set<Resource<KubeObject>>;
  warnings: string[];
}

type Answer = 'yes' | 'forbidden' | 'absent';

async function tryList(client: KubeClient, kind: Resource<KubeObject>, namespace?: string): Promise<Answer> {
  try {
    await client.call('GET', pathOf(kind, { namespace }), undefined, { query: { limit: 1 } });
    return 'yes';
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error;
    return error.code === 403 ? 'forbidden' : 'absent';
  }
}

/** Takes in the whole cluster unless `chosen` names a namespace, or the user may list only the context's. */
export async function findAccess(client: KubeClient, chosen: string | undefined): Promise<Access> {
  const whole = chosen === undefined && (await tryList(client, PODS)) === 'yes';
  const namespace = whole ? undefined : (chosen ?? client.connection.namespace);
  const answers = new Map<Resource<KubeObject>, Answer>(
    await Promise.all([
      ...[NODES, NAMESPACES].map(async (kind) => [kind, await tryList(client, kind)] as const),
      ...[PODS, TEST_PROFILES, TEST_RUNS].map(async (kind) => [kind, await tryList(client, kind, namespace)] as const),
    ]),
  );
  if (answers.get(PODS) !== 'yes')
    throw new UserError(`you may not list pods in namespace ${namespace}; name one where you may with --namespace`);

  const warnings = [
    namespace !== undefined &&
      `${chosen ? '' : 'You may not list pods in every namespace. '}Only namespace ${namespace} is shown, so nodes may be fuller than they look.`,
    answers.get(NODES) !== 'yes' && 'You may not list nodes, so their capacity is not shown.',
    answers.get(TEST_PROFILES) === 'absent' && 'PAST is not installed in this cluster.',
    answers.get(TEST_PROFILES) === 'forbidden' &&
      'You may not list TestProfiles, so tests are drawn at their requests.',
    answers.get(TEST_RUNS) === 'forbidden' && 'You may not list TestRuns.',
  ];
  return {
    namespace,
    listable: new Set([...answers.keys()].filter((kind) => answers.get(kind) === 'yes')),
    warnings: warnings.filter((warning) => warning !== false),
  };
}
