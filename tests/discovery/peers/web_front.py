"""CherryPy's HTTP Digest and TLS in front of the simulated cameras:

    web_front.py CAMERAS_PORT HTTP_PORT HTTPS_PORT CERTIFICATE USERNAME PASSWORD

A path is /MODE/NUMBER, where MODE is digest, basic, or time-is-free: Digest for all but the time.
"""

import sys
import urllib.request

import cherrypy
from cherrypy._cpserver import Server
from cherrypy.lib import auth_basic, auth_digest

cameras_port, http_port, https_port, certificate, username, password = sys.argv[1:]
USERS = {username: password}


class Front:
    @cherrypy.expose
    def default(self, mode, number):
        call = cherrypy.request.body.read()
        if not call:
            raise cherrypy.HTTPError(400, "a camera reads the call before it asks for a login")

        if mode == "basic":
            auth_basic.basic_auth("camera", auth_basic.checkpassword_dict(USERS))
        elif mode == "digest" or b"GetSystemDateAndTime" not in call:
            auth_digest.digest_auth("camera", auth_digest.get_ha1_dict_plain(USERS), "key")

        with urllib.request.urlopen(f"http://127.0.0.1:{cameras_port}/{number}", call) as reply:
            return reply.read()


cherrypy.config.update({"server.socket_port": int(http_port), "environment": "production"})
secure = Server()
secure.socket_port = int(https_port)
secure.ssl_certificate = secure.ssl_private_key = certificate
secure.subscribe()

cherrypy.tree.mount(Front(), config={"/": {}})
cherrypy.engine.start()
print("ready", flush=True)
cherrypy.engine.block()
