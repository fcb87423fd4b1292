import { Agent } from 'node:https';
import { json } from 'node:stream/consumers';
import { operatorServerName } from '../../api/installation.ts';
import { post } from '../../usage/http.ts';
import type { Replica } from '../context.ts';
import type { Verbs } from './protocol.ts';

/** Under kube-scheduler's own timeout. A frozen leader would otherwise stall every scheduling cycle for that long. */
const TIMEOUT_SECONDS = { filter: 1, prioritize: 1, bind: 4.5 };

/** A standby's answers: those of the leader, which is at `address()`, as host and port. */
export function forwardingVerbs(replica: Replica, address: () => string | undefined): Verbs {
  const agent = new Agent({ keepAlive: true });
  const servername = operatorServerName(replica.settings.namespace);

  async function forward<Reply>(verb: keyof Verbs, args: object): Promise<Reply> {
    const leader = address();
    if (!leader) throw new Error('there is no planner at the moment');
    const signal = AbortSignal.timeout(TIMEOUT_SECONDS[verb] * 1000);
    const options = {
      ...replica.tls(),
      agent,
      servername,
      signal,
      headers: { 'content-type': 'application/json' },
    };
    const response = await post(new URL(`https://${leader}/${verb}`), options, JSON.stringify(args));
    const reply = await json(response);
    if (response.statusCode !== 200) throw new Error((reply as { Error: string }).Error);
    return reply as Reply;
  }

  return {
    filter: (args) => forward('filter', args),
    prioritize: (args) => forward('prioritize', args),
    bind: (args) => forward('bind', args),
  };
}
