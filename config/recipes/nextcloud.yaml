# Nextcloud: ready when installed, upgraded and not in maintenance
#
# Every state comes with a 200, and each survives a restart. Nextcloud always trusts the
# host localhost, so trusted_domains needs no entry.
# Warning: being unready hides the installer and the web updater from the Service. Use
#   `occ`, or `kubectl port-forward`.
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
    live:
      - status: any
    tests:
      - name: serving
        given:
          body: '{"installed": true, "maintenance": false, "needsDbUpgrade": false}'
        expect: { ready: true, live: true }
      - name: in maintenance
        given:
          body: '{"installed": true, "maintenance": true, "needsDbUpgrade": false}'
        expect: { ready: false, live: true }
      - name: an upgrade is due
        given:
          body: '{"installed": true, "maintenance": false, "needsDbUpgrade": true}'
        expect: { ready: false, live: true }
      - name: not installed
        given:
          body: '{"installed": false, "maintenance": false, "needsDbUpgrade": false}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 500
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
