export const labelsToList = (labels: Record<string, string> = {}) =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);

export function listToLabels(list: string[]): Record<string, string> {
  return Object.fromEntries(
    list.map((entry) => {
      const [key = "", ...value] = entry.split("=");
      return [key.trim(), value.join("=").trim()];
    }),
  );
}

/** Why the list is not a set of labels. Dropping an entry would widen what a selector matches. */
export function labelsProblem(list: string[]): string | undefined {
  const malformed = list.find((entry) => !/^\s*[^=\s][^=]*=/.test(entry));
  if (malformed !== undefined) return `Write “${malformed}” as key=value.`;
  if (Object.keys(listToLabels(list)).length < list.length) return "Give each key only once.";
  return undefined;
}
