import { NativeSelect, type NativeSelectProps } from "@mantine/core";
import { describeError } from "@/shared/api/errors";
import { useLibraries } from "./api";
import { libraryLabel } from "./references";

interface Props extends Omit<NativeSelectProps, "onChange" | "value"> {
  /** What the empty value stands for, where it is allowed. */
  none?: string;
  value: string | undefined;
  onChange: (versionId: string) => void;
}

export function LibrarySelect({ none, value, onChange, ...select }: Props) {
  const { data, error } = useLibraries();
  const versions = data?.items.flatMap((library) => library.versions) ?? [];
  return (
    <NativeSelect
      {...select}
      error={error && !data && describeError(error)}
      data={[
        ...(none ? [{ value: "", label: none }] : []),
        ...versions.map((version) => ({ value: version.id, label: libraryLabel(version) })),
      ]}
      value={value ?? ""}
      onChange={(event) => onChange(event.currentTarget.value)}
    />
  );
}
