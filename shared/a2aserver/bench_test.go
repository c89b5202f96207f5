package a2aserver

import (
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A whole task of revisor's shape over loopback. The client's time is included.
func BenchmarkTask(b *testing.B) {
	execute := func(a act) {
		a.status(working, "Reading the text.")
		a.status(working, "Counting words and sentences.")
		a.yield(a2a.NewArtifactEvent(a, a2a.NewTextPart("The text has 2 words."), a2a.NewDataPart(map[string]any{"words": 2.0})), nil)
		a.status(completed, "")
	}
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		b.Run(method, func(b *testing.B) {
			s := serve(b, Options{Executor: script{execute: execute}})
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					body := rpc(method, withParts(`{"text":"two words"}`)) // with a new messageId
					if got := s.fetch("POST", "/", strings.NewReader(body)).body; !strings.Contains(got, "COMPLETED") {
						b.Error(got)
					}
				}
			})
		})
	}
}

// One streamed execution. The time for a chunk must be the same in both rows.
func BenchmarkChunks(b *testing.B) {
	for _, chunks := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(chunks), func(b *testing.B) {
			s := serve(b, Options{Executor: script{execute: func(a act) {
				for range chunks {
					a.chunk("twenty bytes of text")
				}
				a.status(completed, "")
			}}})
			for b.Loop() {
				got := s.fetch("POST", "/", strings.NewReader(rpc("SendStreamingMessage", withParts("")))).body
				if n := strings.Count(got, "twenty"); n != chunks {
					b.Fatalf("%d chunks arrived", n)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chunks), "ns/chunk")
		})
	}
}
