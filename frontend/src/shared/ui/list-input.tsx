import { Group, Textarea } from "@mantine/core";
import { useState } from "react";
import { labelsProblem, labelsToList } from "@/shared/lib/labels";
import { Dim, Tag } from "./text";

interface Props {
  label: string;
  description?: string;
  placeholder?: string;
  error?: string;
  value: string[];
  onChange: (value: string[]) => void;
}

const entriesOf = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** One entry a line. Unlike a tag field, it has no half-typed entry that a submit could miss. */
export function ListInput({ value, onChange, ...field }: Props) {
  const [typed, setTyped] = useState("");
  const listed = value.join("\n");
  return (
    <Textarea
      {...field}
      autosize
      spellCheck={false}
      value={entriesOf(typed).join("\n") === listed ? typed : listed}
      onChange={({ currentTarget }) => {
        setTyped(currentTarget.value);
        onChange(entriesOf(currentTarget.value));
      }}
    />
  );
}

export const LabelsInput = (props: Props) => (
  <ListInput placeholder="key=value, one a line" error={labelsProblem(props.value)} {...props} />
);

export function LabelList({ labels }: { labels: Record<string, string> }) {
  const list = labelsToList(labels);
  if (list.length === 0) return <Dim>None</Dim>;
  return (
    <Group gap={4}>
      {list.map((label) => (
        <Tag key={label}>{label}</Tag>
      ))}
    </Group>
  );
}
