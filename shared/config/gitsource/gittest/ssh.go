package gittest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH is what a client needs to reach the SSH server.
type SSH struct{ URL, PrivateKey, KnownHosts string }

// ServeSSH starts a server with two host keys. KnownHosts lists only the one that clients like less.
func (r *Repository) ServeSSH() SSH {
	r.t.Helper()
	_, clientKey, err1 := ed25519.GenerateKey(rand.Reader)
	_, listedKey, err2 := ed25519.GenerateKey(rand.Reader)
	otherKey, err3 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	clientPEM, err4 := ssh.MarshalPrivateKey(clientKey, "")
	listener, err5 := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = listener.Close() })
	signer := func(key any) ssh.Signer {
		signer, err := ssh.NewSignerFromKey(key)
		if err != nil {
			r.t.Fatal(err)
		}
		return signer
	}
	allowed := signer(clientKey).PublicKey().Marshal()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), allowed) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(signer(otherKey))
	config.AddHostKey(signer(listedKey))
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serveConnection(connection, config)
		}
	}()
	address := listener.Addr().String()
	return SSH{URL: "ssh://git@" + address + "/config.git", PrivateKey: string(pem.EncodeToMemory(clientPEM)),
		KnownHosts: knownhosts.Line([]string{address}, signer(listedKey).PublicKey())}
}

// serveConnection answers whatever command is asked for with upload-pack. A failure shows on the client's side.
func (r *Repository) serveConnection(connection net.Conn, config *ssh.ServerConfig) {
	defer connection.Close()
	_, offers, requests, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range offers {
		session, requests, err := offer.Accept()
		if err != nil {
			return
		}
		if request := <-requests; request == nil || request.Reply(true, nil) != nil {
			return
		}
		command := exec.Command("git", "upload-pack", r.Dir)
		command.Env, command.Stdout, command.Stderr = isolated, session, session.Stderr()
		input, err := command.StdinPipe()
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(input, session)
			_ = input.Close()
		}()
		_ = command.Run()
		_, _ = session.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(command.ProcessState.ExitCode())}))
		_ = session.Close()
	}
}
