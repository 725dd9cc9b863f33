"""What can go wrong in the lab."""


class LabError(Exception):
    """The guest could not be built, started or reached."""


class CommandFailed(LabError):
    """A command in the guest ended with a status other than zero."""
