package predict

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

var errNoReflection = errors.New("the server offers no gRPC reflection")

// reflectionRoutes have the same messages. The executor and the Python wrapper serve only the first.
var reflectionRoutes = []string{
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName,
}

// maxProtoFiles bounds how many a server can have us fetch.
const maxProtoFiles = 100

// A reflector asks a server what its services are.
type reflector struct {
	conn  *grpc.ClientConn
	route string
}

// newReflector also returns the names of the server's services.
func newReflector(ctx context.Context, conn *grpc.ClientConn) (r reflector, services []string, err error) {
	var answer *reflectionpb.ServerReflectionResponse
	for _, route := range reflectionRoutes {
		r = reflector{conn, route}
		answer, err = r.ask(ctx, &reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
		if grpcstatus.Code(err) != codes.Unimplemented {
			break
		}
	}
	for _, service := range answer.GetListServicesResponse().GetService() {
		services = append(services, service.GetName())
	}
	return r, services, err
}

// ask uses a stream for one message, which on the wire is a unary call.
func (r reflector) ask(ctx context.Context, request *reflectionpb.ServerReflectionRequest) (*reflectionpb.ServerReflectionResponse, error) {
	answer := &reflectionpb.ServerReflectionResponse{}
	return answer, r.conn.Invoke(ctx, r.route, request, answer)
}

// method returns errNoReflection if the server's description is of no use.
func (r reflector) method(ctx context.Context, service, name string) (protoreflect.MethodDescriptor, error) {
	files, err := r.filesOf(ctx, service)
	if err != nil {
		return nil, err
	}
	// A file that the server does not have matters only to a request that uses its types.
	registry, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(files)
	if err != nil {
		return nil, errNoReflection
	}
	found, _ := registry.FindDescriptorByName(protoreflect.FullName(service + "." + name)) // nil is no method
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok || method.Input().IsPlaceholder() || method.Output().IsPlaceholder() {
		return nil, errNoReflection
	}
	return method, nil
}

// filesOf returns the file that has a service, and all that it imports. Some servers send those only if asked.
func (r reflector) filesOf(ctx context.Context, service string) (*descriptorpb.FileDescriptorSet, error) {
	set, have, asked := &descriptorpb.FileDescriptorSet{}, map[string]bool{}, map[string]bool{}
	request := &reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
	}
	var imports []string
	for len(asked) < maxProtoFiles {
		answer, err := r.ask(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, encoded := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := &descriptorpb.FileDescriptorProto{}
			if proto.Unmarshal(encoded, file) != nil || have[file.GetName()] || isPlaceholder(file) {
				continue
			}
			have[file.GetName()] = true
			set.File = append(set.File, file)
			imports = append(imports, file.GetDependency()...)
		}
		missing := slices.IndexFunc(imports, func(name string) bool { return !have[name] && !asked[name] })
		if missing < 0 {
			break
		}
		asked[imports[missing]] = true
		request.MessageRequest = &reflectionpb.ServerReflectionRequest_FileByFilename{FileByFilename: imports[missing]}
	}
	return set, nil
}

// isPlaceholder finds the empty file that some servers send for an import which they lack.
func isPlaceholder(file *descriptorpb.FileDescriptorProto) bool {
	return len(file.GetMessageType())+len(file.GetEnumType())+len(file.GetService()) == 0
}
