import { Registry } from 'prom-client';
import type { Action, EngineEvent } from '../engine/contract.ts';
import { Engine } from '../engine/engine.ts';
import { Preferences } from '../engine/preferences.ts';
import type { KubeClient } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import { sleep } from '../kube/time.ts';
import type { Context, Controller, Replica } from './context.ts';
import type { Verbs } from './extender/protocol.ts';
import { leaderVerbs } from './extender/verbs.ts';
import { nodeHealthMetrics } from './metrics/capacity.ts';
import { Stepper } from './stepper.ts';

/** Agents send many small batches of samples; they are decided on together. */
const USAGE_BATCH_SECONDS = 0.25;
/** Past this, starting tests matters more than starting the right ones. */
const MAX_INFORMING_SECONDS = 5;

export interface Leadership {
  verbs: Verbs;
  registry: Registry;
  done: Promise<unknown>;
}

/** Starts a term with a new engine, whose bookings are rebuilt from the caches. `client` is fenced by the Lease. */
export function startTerm(
  replica: Replica,
  client: KubeClient,
  controllers: Controller[],
  signal: AbortSignal,
): Leadership {
  const { settings, profiles } = replica;
  const preferences: Preferences = new Preferences(profiles, (...query) => engine.isWarm(...query));
  const engine = new Engine({ planner: settings.planner, profiles, preference: preferences.costs });
  const registry = new Registry();
  nodeHealthMetrics(registry, () => preferences.unhealthy(replica.nowSeconds()).length);
  const eventListeners = [(event: EngineEvent): void => preferences.apply(event, replica.nowSeconds())];
  const actionListeners: ((action: Action) => void)[] = [];
  const awaited: Promise<unknown>[] = [];
  const stepper = new Stepper(engine, {
    nowSeconds: () => replica.nowSeconds(),
    onStep(actions, tookSeconds) {
      replica.metrics.stepSeconds.observe(tookSeconds);
      for (const action of actions) for (const listener of actionListeners) listener(action);
    },
  });
  const context: Context = {
    ...replica,
    client,
    registry,
    engine,
    events: new EventRecorder(client, replica.log),
    send(event) {
      engine.apply(event, replica.nowSeconds());
      for (const listener of eventListeners) listener(event);
      stepper.wake(event.type === 'usage' ? USAGE_BATCH_SECONDS : 0);
    },
    decideAfter: (informed) => void awaited.push(informed),
    onEvent: (listener) => void eventListeners.push(listener),
    onAction: (listener) => void actionListeners.push(listener),
  };
  const running = controllers.map((controller) => controller(context, signal));
  const informed = Promise.race([Promise.all(awaited), sleep(MAX_INFORMING_SECONDS, signal)]);
  const done = Promise.all([...running, informed.then(() => stepper.run(signal))]);
  return { verbs: leaderVerbs(context, () => stepper.wake()), registry, done };
}
