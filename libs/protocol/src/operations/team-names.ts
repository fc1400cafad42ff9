import { agentId } from '../fields';

export const teamName = agentId;
/** Marks a team's name in a list of ids. */
export const TEAM_PREFIX = 'team:';
