import { Button, PasswordInput, Text, TextInput } from "@mantine/core";
import { useHash, useInputState } from "@mantine/hooks";
import { NewPassword } from "@/shared/ui/new-password";
import { ErrorNotice } from "@/shared/ui/states";
import { Mono } from "@/shared/ui/text";
import { useSetUp } from "./api";
import { Door } from "./door";

export function SetUp() {
  const [hash] = useHash({ getInitialValueInEffect: false });
  const token = new URLSearchParams(hash.slice(1)).get("token");
  const [username, setUsername] = useInputState("");
  const [password, setPassword] = useInputState("");
  const [repeated, setRepeated] = useInputState("");
  const setUp = useSetUp();
  const differs = repeated !== password;

  if (!token) {
    return (
      <Door title="No account exists yet">
        <Text>
          Open the one-time link that <Mono>stockade serve</Mono> printed when it started. It
          creates the first admin.
        </Text>
      </Door>
    );
  }
  return (
    <Door
      title="Create the first admin"
      onSubmit={() => differs || setUp.mutate({ body: { token, username, password } })}
    >
      <Text c="dimmed">This link works once. You can add other people afterwards.</Text>
      <TextInput
        label="User name"
        autoComplete="username"
        autoCapitalize="none"
        required
        value={username}
        onChange={setUsername}
      />
      <NewPassword value={password} onChange={setPassword} />
      <PasswordInput
        label="Repeat the password"
        autoComplete="new-password"
        required
        error={repeated && differs && "The two passwords differ."}
        value={repeated}
        onChange={setRepeated}
      />
      <ErrorNotice error={setUp.error} />
      <Button type="submit" loading={setUp.isPending}>
        Create the admin
      </Button>
    </Door>
  );
}
