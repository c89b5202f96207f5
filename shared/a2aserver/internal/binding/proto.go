package binding

import (
	"encoding/json"
	"math/big"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/ambassy/ambassy/shared/parts"
)

// Data and metadata need two corrections on gRPC.
//
// A number there is a double. An integer that no double holds goes out as a
// string of its digits, which is how ProtoJSON writes a 64-bit integer.
//
// The SDK converts only data that is an object: it reads any other as {}, and
// fails to write it. So all data passes through the SDK inside an object, under this name.
const wrapperKey = "value"

// wrapData prepares a request for the SDK.
func wrapData(part *a2apb.Part) {
	if data, ok := part.Content.(*a2apb.Part_Data); ok {
		data.Data = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{wrapperKey: data.Data}})
	}
}

// fromProto undoes that behind the SDK.
func fromProto(req *a2a.SendMessageRequest) {
	c := conversion{
		scalar: func(value any) any {
			if f, ok := value.(float64); ok && parts.LooksWhole(f) { // JSON's shortest form would be another integer
				return json.Number(strconv.FormatFloat(f, 'f', 0, 64))
			}
			return value
		},
		data: func(value any) any { return value.(map[string]any)[wrapperKey] },
	}
	req.Message, req.Metadata = c.message(req.Message), c.object(req.Metadata)
}

// forProto returns a copy of an answer or an event that the SDK converts with no loss.
func forProto(answer any) any {
	c := conversion{scalar: doubleOrDigits, data: func(value any) any { return map[string]any{wrapperKey: value} }}
	switch answer := answer.(type) {
	case *a2a.Task:
		return c.task(answer)
	case *a2a.Message:
		return c.message(answer)
	case *a2a.ListTasksResponse:
		out := *answer
		out.Tasks = each(out.Tasks, c.task)
		return &out
	case *a2a.TaskStatusUpdateEvent:
		out := *answer
		out.Status.Message, out.Metadata = c.message(out.Status.Message), c.object(out.Metadata)
		return &out
	case *a2a.TaskArtifactUpdateEvent:
		out := *answer
		out.Artifact, out.Metadata = c.artifact(out.Artifact), c.object(out.Metadata)
		return &out
	}
	return answer
}

// unwrapData undoes the wrapping of forProto behind the SDK.
func unwrapData(part *a2apb.Part) {
	if data, ok := part.Content.(*a2apb.Part_Data); ok {
		data.Data = data.Data.GetStructValue().GetFields()[wrapperKey]
	}
}

func doubleOrDigits(value any) any {
	digits, ok := value.(json.Number)
	if !ok {
		return value
	}
	const longestDouble = 310
	if f, err := digits.Float64(); err == nil && len(digits) <= longestDouble {
		if exact, ok := new(big.Rat).SetString(string(digits)); ok && exact.Cmp(new(big.Rat).SetFloat64(f)) == 0 {
			return f
		}
	}
	return string(digits)
}

// eachProtoPart visits the parts in a request or a response, wherever they are.
func eachProtoPart(message any, visit func(*a2apb.Part)) {
	switch message := message.(type) {
	case *a2apb.Part:
		visit(message)
	case *structpb.Struct: // metadata has none
	case proto.Message:
		message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			switch {
			case field.Message() == nil || field.IsMap():
			case field.IsList():
				for i := range value.List().Len() {
					eachProtoPart(value.List().Get(i).Message().Interface(), visit)
				}
			default:
				eachProtoPart(value.Message().Interface(), visit)
			}
			return true
		})
	}
}

// A conversion copies content. It calls scalar for all in data and metadata that is no object or list, and then data for a data part's value.
type conversion struct{ scalar, data func(any) any }

func (c conversion) task(task *a2a.Task) *a2a.Task {
	out := *task
	out.Status.Message, out.Metadata = c.message(out.Status.Message), c.object(out.Metadata)
	out.History, out.Artifacts = each(out.History, c.message), each(out.Artifacts, c.artifact)
	return &out
}

func (c conversion) message(message *a2a.Message) *a2a.Message {
	if message == nil {
		return nil
	}
	out := *message
	out.Parts, out.Metadata = each(out.Parts, c.part), c.object(out.Metadata)
	return &out
}

func (c conversion) artifact(artifact *a2a.Artifact) *a2a.Artifact {
	out := *artifact
	out.Parts, out.Metadata = each(out.Parts, c.part), c.object(out.Metadata)
	return &out
}

func (c conversion) part(part *a2a.Part) *a2a.Part {
	out := *part
	if data, ok := out.Content.(a2a.Data); ok {
		out.Content = a2a.Data{Value: c.data(c.value(data.Value))}
	}
	out.Metadata = c.object(out.Metadata)
	return &out
}

func (c conversion) value(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return c.object(value)
	case []any:
		return each(value, c.value)
	}
	return c.scalar(value)
}

func (c conversion) object(members map[string]any) map[string]any {
	if members == nil {
		return nil
	}
	out := make(map[string]any, len(members))
	for name, value := range members {
		out[name] = c.value(value)
	}
	return out
}

func each[S ~[]T, T any](list S, convert func(T) T) S {
	out := make(S, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}
