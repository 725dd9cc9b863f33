import { PasswordInput } from "@mantine/core";

const MIN_LENGTH = 12;

interface Props {
  label?: string;
  value: string;
  onChange: (value: string) => void;
}

export function NewPassword({ label = "Password", value, onChange }: Props) {
  return (
    <PasswordInput
      label={label}
      description={`At least ${MIN_LENGTH} characters`}
      autoComplete="new-password"
      required
      minLength={MIN_LENGTH}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    />
  );
}
