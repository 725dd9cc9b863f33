import { Fragment, type ReactNode } from "react";

interface Props<Item> {
  items: Item[];
  by?: string;
  children: (item: Item) => ReactNode;
}

export function Separated<Item>({ items, by = ", ", children }: Props<Item>) {
  return items.map((item, index) => (
    <Fragment key={index}>
      {index > 0 && by}
      {children(item)}
    </Fragment>
  ));
}
