# Nextcloud: ready when installed, upgraded and not in maintenance
#
# Nextcloud answers 200 in every state. A restart changes none of these states, so this recipe
# never restarts Nextcloud. Nextcloud always trusts the host localhost, so trusted_domains needs
# no entry.
#
# You supply: the image's variables for an automatic install, or else reach the installer with
#   `kubectl port-forward`. The pod is unready until Nextcloud is installed, because the
#   installer's first visitor becomes the admin.
# Source: github.com/nextcloud/server, status.php and TrustedDomainHelper.php
checks:
  nextcloud:
    http:
      url: http://localhost:80/status.php
      # The web server refuses this path itself, while PHP waits for the database.
      alivePath: /%zz
    ready:
      - json: $.installed
        equals: true
      - json: $.maintenance
        equals: false
      - json: $.needsDbUpgrade
        equals: false
    tests:
      - name: serving
        given:
          body: '{"installed": true, "maintenance": false, "needsDbUpgrade": false}'
        expect: { ready: true }
      - name: in maintenance
        given:
          body: '{"installed": true, "maintenance": true, "needsDbUpgrade": false}'
        expect: { ready: false }
      - name: an upgrade is due
        given:
          body: '{"installed": true, "maintenance": false, "needsDbUpgrade": true}'
        expect: { ready: false }
      - name: not installed
        given:
          body: '{"installed": false, "maintenance": false, "needsDbUpgrade": false}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
