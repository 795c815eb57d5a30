# The steps on each board. A tag picks what to do: sweep, stop or forget.
#
# No name, label or path of the user's is a variable here, since Ansible would run it as a
# template. They travel inside job.tar. The steps use `raw`, which starts no Python on a board.
- hosts: bench_boards
  gather_facts: false
  become: false # This overrides ansible.cfg, but not a host's own ansible_become.
  strategy: free # No board waits for another.
  vars:
    ansible_ssh_use_tty: false
    # A step is tried again for about a minute after its connection drops.
    ansible_ssh_retries: "{{ hostvars[inventory_hostname].ansible_ssh_retries | default(6) }}"
    bench_step: >-
      env
      {% for name in query('varnames', '^(BENCH|CUBLAS|CUDA|CUDNN|LD|NVIDIA|PIP|XDG)_[A-Z0-9_]+$') %}
      {% set value = lookup('vars', name) %}
      {% set is_list = value is iterable and value is not string and value is not vault_encrypted %}
      {{ (name ~ '=' ~ (value | join(',') if is_list else '' if value is none else value)) | quote }}
      {% endfor %}
      sh -c {{ bench_script | quote }} sh
    bench_own_command: "{{ bench_command | default('', true) | trim }}"
    bench_offer: "{{ '' if bench_own_command else bench_parcels }}"
    bench_folder: "{{ bench_greeting.stdout | regex_search('(?m)(?<=^bench folder ).*') }}"
    bench_lacking: "{{ bench_greeting.stdout | regex_findall('(?m)^bench lacks (.*)') }}"
  tasks:
    # Without this, a board that loses power would leave its connection waiting for hours.
    - name: keep alive
      tags: always
      ansible.builtin.set_fact:
        ansible_ssh_extra_args: >-
          {{ ansible_ssh_extra_args
             | default(lookup('config', 'ssh_extra_args', plugin_type='connection', plugin_name='ssh'))
             | default('', true) }} -o ServerAliveInterval=15

    - tags: sweep
      block:
        - name: greet
          vars:
            ansible_ssh_retries: 2 # A board that is switched off is named at once.
          ansible.builtin.raw: "{{ bench_step }} greet {{ bench_job }} {{ bench_offer }}"
          register: bench_greeting

        - when: "'bench running' not in bench_greeting.stdout"
          block:
            - name: send
              ansible.builtin.copy:
                src: "{{ bench_scratch }}/{{ item }}.tar"
                dest: "{{ bench_folder }}/{{ 'job' if item == bench_job else item }}.tar"
                mode: "0600"
              loop: "{{ bench_lacking + [bench_job] }}"

            - name: install
              ansible.builtin.raw: "{{ bench_step }} install {{ bench_job }} {{ bench_offer }}"
              when: bench_lacking | length > 0

            - name: launch
              ansible.builtin.raw: >-
                {{ bench_step }} launch {{ bench_job }} {{ bench_attempt }}
                {{ bench_own_command | quote }}

    - name: stop
      tags: stop
      vars:
        ansible_ssh_retries: 2
      ansible.builtin.raw: "{{ bench_step }} stop {{ bench_job }} {{ bench_attempt }}"

    - tags: [sweep, stop]
      block:
        - name: follow
          ansible.builtin.raw: "{{ bench_step }} follow {{ bench_job }} {{ bench_wait_s }}"
          register: bench_news
          until: "bench_news.rc | default(1) != 0 or 'bench ended' in bench_news.stdout"
          retries: 100000000
          delay: 0

        - name: fetch
          vars:
            bench_packed: "{{ bench_news.stdout | regex_findall('(?m)^bench packed (.*)') }}"
          ansible.builtin.fetch:
            src: "{{ bench_packed[0] }}"
            dest: "{{ bench_scratch }}/{{ bench_job }}-run.tar"
            flat: true
          when: bench_packed | length > 0

    - name: forget
      tags: forget
      vars:
        ansible_ssh_retries: 0
      ansible.builtin.raw: "{{ bench_step }} forget {{ bench_job }}"
