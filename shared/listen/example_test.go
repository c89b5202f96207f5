package listen_test

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/ambassy/ambassy/shared/listen"
)

func Example() {
	ctx := context.Background()
	config := listen.Config{Callers: map[string]string{"ci": "token-of-ci"}}
	listener, err := listen.Listen(ctx, config)
	if err != nil {
		panic(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello, ", listen.Caller(r.Context()))
	})
	server := listen.NewServer(listen.NewGuard(config).Wrap(hello))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, listener.URL(), nil)
	request.Header.Set("Authorization", "Bearer token-of-ci")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	fmt.Println(string(body))
	// Output: hello, ci
}

func ExampleConfig_Check() {
	config := listen.Config{Host: "0.0.0.0", Names: listen.Names{Host: "HOST", Token: "A2A_TOKEN"}}
	fmt.Println(config.Check())
	// Output: HOST: 0.0.0.0 can be reached from other machines; set A2A_TOKEN, or bind 127.0.0.1
}
