// Command backend is the pod behind the proxy in the node tests. It answers with its name and the digest of the request's body.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// answerDelay keeps requests in flight during a rollout, and keeps their rate within what emulation can bear.
const answerDelay = time.Second

func answer(w http.ResponseWriter, r *http.Request) {
	digest := sha256.New()
	if _, err := io.Copy(digest, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	time.Sleep(answerDelay)
	pod, _ := os.Hostname() // The tests fail on an empty name.
	_ = json.NewEncoder(w).Encode(map[string]string{"service": "web", "pod": pod, "body": hex.EncodeToString(digest.Sum(nil))})
}

func main() {
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(answer), ReadHeaderTimeout: time.Minute}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal(err)
		}
	}()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	<-signals
	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}
