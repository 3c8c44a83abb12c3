#!/bin/bash
set -e
sed -i '1i #!/bin/bash' job.sh
