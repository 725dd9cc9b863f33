import { useParams } from "@tanstack/react-router";
import { BindingTable } from "@/features/bindings/binding-table";
import { ProfileWaivers } from "@/features/changes/waivers";
import { ProfilePage } from "@/features/profiles/profile-page";

export default function Profile() {
  const { id } = useParams({ from: "/profiles/$id" });
  return (
    <ProfilePage
      id={id}
      bindings={<BindingTable profileId={id} />}
      waivers={<ProfileWaivers profileId={id} />}
    />
  );
}
