import { Select, type SelectProps } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useState } from "react";
import { describeError } from "@/shared/api/errors";
import type { Query } from "./states";

interface Props<Item> extends Pick<
  SelectProps,
  "label" | "aria-label" | "placeholder" | "w" | "disabled"
> {
  /** A hook that asks the server for the items that match. */
  useSearch: (text: string) => Query<{ items: Item[] }>;
  labelOf: (item: Item) => string;
  value?: Item;
  onChange: (item: Item) => void;
}

/** Picks one of a list that is too long to load whole. */
export function SearchSelect<Item extends { id: string }>(props: Props<Item>) {
  const { useSearch, labelOf, value, onChange, ...select } = props;
  const [typed, setTyped] = useState("");
  const [search] = useDebouncedValue(value && typed === labelOf(value) ? "" : typed, 150);
  const { data, error } = useSearch(search);
  const found = data?.items ?? [];
  const items = value && !found.some(({ id }) => id === value.id) ? [value, ...found] : found;
  return (
    <Select
      {...select}
      searchable
      allowDeselect={false}
      nothingFoundMessage={error ? describeError(error) : data ? "Nothing matches" : "Loading"}
      data={items.map((item) => ({ value: item.id, label: labelOf(item) }))}
      searchValue={typed}
      onSearchChange={setTyped}
      value={value?.id ?? null}
      onChange={(id) => {
        const item = items.find((each) => each.id === id);
        if (item) onChange(item);
      }}
    />
  );
}
