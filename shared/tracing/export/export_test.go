package export

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/ambassy/ambassy/shared/config"
)

const endpoint = forAll + "ENDPOINT"

func TestWhereTheVariablesSendTraces(t *testing.T) {
	for given, want := range map[string]string{
		"":                          "",
		"OTEL_SERVICE_NAME=x":       "",
		"OTEL_TRACES_EXPORTER=otlp": "http/protobuf http://localhost:4318",
		"OTEL_TRACES_EXPORTER=console, OTLP;" + forAll + "PROTOCOL=gRPC":            "grpc http://localhost:4317",
		endpoint + "=https://a.example/;OTEL_SDK_DISABLED=TRUE":                     "",
		endpoint + "=https://a.example/;OTEL_TRACES_EXPORTER=none":                  "",
		endpoint + "=https://a.example/;" + forTraces + "ENDPOINT=http://b.example": "http/protobuf http://b.example",
		endpoint + "=127.0.0.1:4318":                                                "http/protobuf http://127.0.0.1:4318",
		endpoint + "=a.example:4318":                                                "http/protobuf https://a.example:4318",
		endpoint + "=a.example:4318;" + forAll + "INSECURE=true":                    "http/protobuf http://a.example:4318",
		endpoint + "=ftp://secret@a.example":                                        endpoint + " must be a URL",
		endpoint + "=a.example;" + forAll + "PROTOCOL=http":                         forAll + "PROTOCOL must be",
		endpoint + "=a.example;" + forAll + "HEADERS=Authorization: Bearer secret":  forAll + "HEADERS must be",
		endpoint + "=a.example;" + forAll + "HEADERS=key=secret%":                   forAll + "HEADERS must be",
	} {
		v, err := readVariables(config.NewEnv(strings.Split(given, ";")...))
		var got string
		if _, address := v.option("ENDPOINT"); err != nil {
			got = err.Error()
		} else if v != nil {
			got = v[protocolName] + " " + address
		}
		if !strings.HasPrefix(got, want) || (got == "") != (want == "") || strings.Contains(got, "secret") {
			t.Errorf("%s gives %q, want %q", given, got, want)
		}
	}
}

func TestOnlyTheGivenVariablesCountAndNoneStaysInTheEnvironment(t *testing.T) {
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	for sampler, records := range map[string]bool{"": true, "traceidratio": false} {
		env := config.NewEnv(endpoint+"=127.0.0.1:1", forAll+"HEADERS=key=secret", "OTEL_TRACES_SAMPLER="+sampler, "OTEL_TRACES_SAMPLER_ARG=0")
		provider, flush := Start(t.Context(), "test", env, func(err error) { t.Error(err) })
		_, span := provider.Tracer("").Start(t.Context(), "never ended")
		if span.IsRecording() != records || os.Getenv(forAll+"HEADERS") != "" || os.Getenv("OTEL_TRACES_SAMPLER") != "always_off" {
			t.Errorf("with the sampler %q it records: %v, and the environment has %v", sampler, span.IsRecording(), otelOf(os.Environ()))
		}
		flush()
	}
}

func TestACollectorsRefusalIsToldOnceAndWithoutTheKey(t *testing.T) {
	var requests atomic.Int32
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		http.Error(w, "nobody has "+key, http.StatusUnauthorized)
	}))
	defer collector.Close()
	var told []string
	env := config.NewEnv(endpoint+"="+collector.URL, forAll+"HEADERS=Authorization=Basic%20opensesame")
	provider, flush := Start(t.Context(), "test", env, func(err error) { told = append(told, err.Error()) })
	for range 3 {
		_, span := provider.Tracer("").Start(t.Context(), "work")
		span.End()
		if err := provider.(*sdk.TracerProvider).ForceFlush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	flush()
	if requests.Load() != 3 || len(told) != 1 || !strings.Contains(told[0], "nobody has ***") {
		t.Errorf("after %d requests it told %q", requests.Load(), told)
	}
}
