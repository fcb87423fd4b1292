import type { Profile } from '../../profile/run.ts';
import type { ProfileChart, Section } from '../model.ts';
import { profileChart } from '../profile-chart.ts';
import { byName } from '../search.ts';
import { scopedName, type Scene, shownOf } from './picture.ts';

const MAX_PROFILES = 90;

/** A profile never changes, and its forecast is costly. */
const charts = new WeakMap<Profile, ProfileChart>();

export function profileSections(scene: Scene): Section[] {
  const { picture } = scene;
  const all = [...picture.profiles.values()]
    .map((profile) => ({ profile, name: scopedName(scene, profile.namespace, profile.key) }))
    .sort((a, b) => byName(a.name, b.name));
  const { shown, notes } = shownOf(scene, all, ({ name }) => [name], MAX_PROFILES);
  const profiles = shown.map(({ profile, name }) => {
    if (!charts.has(profile)) charts.set(profile, profileChart(name, profile, picture.planner.aggregate));
    return charts.get(profile)!;
  });
  if (all.length === 0) notes.push('No profile yet. A test gets one when its first run ends.');
  return [{ kind: 'profiles', title: 'What each test has used', notes, profiles }];
}
