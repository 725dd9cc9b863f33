"""The gRPC server that agents connect to."""
