import { useNavigate, useSearch } from "@tanstack/react-router";

export type UrlState = Record<string, string | undefined>;

export const PAGE_SIZE = 50;

export const parseSearch = (search: string): UrlState =>
  Object.fromEntries(new URLSearchParams(search));

export function stringifySearch(state: UrlState): string {
  const given = Object.entries(state).filter((entry): entry is [string, string] => !!entry[1]);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/** Filters, tabs and pages, kept in the address so that any view can be shared. */
export function useUrlState() {
  const state: UrlState = useSearch({ strict: false });
  const navigate = useNavigate();
  const update = (changes: UrlState, options?: { replace: boolean }) =>
    navigate({
      to: ".",
      search: (previous: UrlState) => ({ ...previous, ...changes }),
      resetScroll: false,
      ...options,
    });
  return [state, update] as const;
}

export function usePage(name = "page") {
  const [state, update] = useUrlState();
  const page = Math.max(1, Number.parseInt(state[name] ?? "") || 1);
  return {
    page,
    range: { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE },
    setPage: (next: number) => void update({ [name]: next > 1 ? String(next) : undefined }),
  };
}

/** The value when it is one of the options: an address can hold anything. */
export function oneOf<Key extends string>(options: Record<Key, unknown>, value?: string) {
  return value !== undefined && Object.hasOwn(options, value) ? (value as Key) : undefined;
}
