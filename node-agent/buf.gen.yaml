version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=stockade/node-agent
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=stockade/node-agent
