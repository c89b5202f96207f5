package model_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/ambassy/ambassy/fakes/model"
)

// An agent that is given server.URL as ANTHROPIC_BASE_URL makes requests like these.
func Example() {
	fake := model.New(model.Script{
		When:  "list the files",
		Steps: []model.Step{model.Run("ls"), model.Say("There are ", "none.")},
	})
	server := httptest.NewServer(fake)
	defer server.Close()

	for range 2 {
		response, err := http.Post(server.URL+"/v1/messages", "application/json", strings.NewReader(
			`{"tools":[{"name":"Bash"}],"messages":[{"role":"user","content":"Please list the files."}]}`))
		if err != nil {
			log.Print(err)
			return
		}
		var reply struct {
			Content []struct{ Type, Name, Text string }
		}
		_ = json.NewDecoder(response.Body).Decode(&reply)
		_ = response.Body.Close()
		fmt.Println(reply.Content[0].Type, reply.Content[0].Name+reply.Content[0].Text)
	}
	fmt.Println(fake.Requests()[0].Text(model.User))
	// Output:
	// tool_use Bash
	// text There are none.
	// Please list the files.
}
