# SPDX-License-Identifier: Apache-2.0
"""ClusterLabs' own agents, over tools that only record how they were run."""

import json
import shutil

import ddt
import psutil
import testtools

from nova_lifecycle.fencing import agents
from nova_lifecycle.fencing import check
from nova_lifecycle.fencing import programs
from nova_lifecycle.tests import fence_agent
from nova_lifecycle.tests.unit.fencing import base

SECRET = base.SECRET
AWKWARD = f'"{SECRET} \'$x` é='

needs_agents = testtools.skipUnless(
    shutil.which('fence_ipmilan', path=programs.search_path()),
    'fence-agents is not installed')


class AgentTestCase(base.FileTestCase):

    def agent(self, agent, **options):
        """Return a device whose options begin on line 3."""
        (device,) = self.load(f'host1:\n- agent: {agent}\n' + ''.join(
            f'  {name}: {json.dumps(str(value))}\n'
            for name, value in options.items())).entry('host1').devices
        return agents.Agent(device)


@needs_agents
@ddt.ddt
class RealAgentsTest(AgentTestCase):

    def tool(self, says):
        return self.program('tool', f"""\
echo "$@" >> {self.folder}/arguments
echo "$IPMI_PASSWORD/$IPMI_KGKEY" > {self.folder}/environment
cat "$SNMPCONFPATH/snmp.conf" > {self.folder}/snmp 2> /dev/null
grep -r '' "$(dirname "$0")" > {self.folder}/files
echo '{says}'""")

    def recorded(self, what):
        return (self.folder / what).read_text().rstrip('\n')

    def test_ipmitool_gets_no_secret_on_its_command_line(self):
        tool = self.tool('Chassis Power is off')
        (self.folder / 'vault').write_text(f'{AWKWARD}\n')
        for login in ({'password': AWKWARD}, {'passwd': AWKWARD},
                      {'password_script': f'cat {self.folder}/vault'}):
            self.assertTrue(self.agent(
                'fence_ipmilan', ip='127.0.0.1', lanplus='Yes', **login,
                hexadecimal_kg='6b657900', ipmitool_path=tool).is_off())
            self.assertEqual(f'{AWKWARD}/key', self.recorded('environment'))
        self.assertEqual(
            {'-I lanplus -H 127.0.0.1 -p 623 -E -L ADMINISTRATOR -K -N 2 '
             'chassis power status'},
            set(self.recorded('arguments').splitlines()))

    def test_nor_do_the_snmp_tools(self):
        tool = self.tool('.1.3.6 2')
        self.assertFalse(self.agent(
            'fence_emerson', ip='127.0.0.1', plug='1.1.1', snmp_version=3,
            username='u', community=f'{SECRET}1', password=f'{SECRET}2',
            snmp_priv_passwd=f'{SECRET}3', snmpget_path=tool,
            snmpset_path=tool, snmpwalk_path=tool).is_off())
        self.assertRegex(
            self.recorded('arguments'),
            r'^-m  -Oeqn -v 3 -l authPriv -u u 127.0.0.1:161 [.\d]+$')
        self.assertEqual(
            f'defCommunity {SECRET}1\ndefAuthPassphrase {SECRET}2\n'
            f'defPrivPassphrase {SECRET}3', self.recorded('snmp'))
        # A conductor that is killed now leaves these behind.
        self.assertNotIn(SECRET, self.recorded('files'))

    def test_off_and_off_again(self):
        (self.folder / 'power').write_text('on')
        agent = self.agent('fence_dummy', status_file=self.folder / 'power')
        self.assertFalse(agent.is_off())
        for _twice in range(2):
            agent.switch_off()
            self.assertTrue(agent.is_off())

    def test_no_does_not_turn_off_the_check_of_a_certificate(self):
        self.assertEqual({'ssl': '0'}, self.agent(
            'fence_redfish', ssl_insecure='false', ssl='no')._options)

    @ddt.unpack
    @ddt.data(
        ('fence_redfish', {'systems_url': 'a'}, 3, 'is it systems_uri?'),
        ('fence_redfish', {SECRET: 'a'}, 3, 'has no such option'),
        ('fence_redfish', {'action': 'reboot'}, 3, 'replace the action'),
        ('fence_redfish', {'verbose': 1}, 3, 'secrets to a log'),
        ('fence_redfish', {'debug': 'a'}, 3, 'secrets to a log'),
        ('fence_redfish', {'ipport': SECRET}, 3, 'a whole number'),
        ('fence_redfish', {'ssl': SECRET}, 3, 'true or false'),
        ('fence_redfish', {'ip': 'a', 'ipaddr': 'b'}, 4, 'two names'),
        ('fence_ipmilan', {'privlvl': 'root'}, 3, 'one of callback'),
        ('fence_ipmilan', {'hexadecimal_kg': '610061'}, 3, 'zero byte'),
        ('fence_ipmilan', {'ipmitool_path': '/none'}, 3, 'needs ipmitool'),
        ('fence_scsi', {}, 2, 'cannot switch power off'),
        ('fence_vmware', {}, 2, 'on a command line'),
        ('fence_redfsh', {}, 2, 'not installed'),
        ('/bin/sh', {}, 2, 'name of a fence agent'),
    )
    def test_mistakes(self, agent, options, line, says):
        self.assert_mistake(line, says, lambda: self.agent(agent, **options))


class AnyAgentTest(AgentTestCase):

    def faulty(self, script):
        return self.agent(self.program('fence_faulty', f"""\
grep -q metadata && echo '{fence_agent.METADATA}' && exit
{script}"""))

    def test_an_exit_status_alone_is_not_off(self):
        self.assertRaisesRegex(
            programs.Failed, 'exit status 2', self.faulty('exit 2').is_off)

    def test_one_that_hangs_is_killed_with_its_children(self):
        agent = self.faulty(f'sleep 600 & echo $! > {self.folder}/pid; wait')
        self.configure(fence_agent_timeout=2)
        self.assertRaisesRegex(programs.Failed, 'no answer', agent.switch_off)
        try:
            child = psutil.Process(int((self.folder / 'pid').read_text()))
            child.wait(10)
        except psutil.TimeoutExpired:
            self.assertEqual(psutil.STATUS_ZOMBIE, child.status())
        except psutil.NoSuchProcess:
            pass

    def test_the_check_names_each_line_and_switches_nothing(self):
        agent = fence_agent.install(self.folder)
        (self.folder / 'a').write_text('on\n')
        self.load(f"""
            host1:
            - {{agent: {agent}, plug: {self.folder}/a}}
            - {{agent: {agent}, plug: {self.folder}/b, password: {SECRET}}}
            host2:
            - {{agent: {agent}, plog: 1}}
            host3: []
            """)
        self.file.chmod(0o644)
        found = [(title.removeprefix(check.TITLE), result.code.name,
                  result.details) for title, result in check.findings(True)]
        self.assertEqual(
            [(', line 6', 'FAILURE'), (', line 5', 'FAILURE'), ('', 'WARNING'),
             (', line 2', 'SUCCESS'), (', line 3', 'FAILURE')],
            [each[:2] for each in found])
        self.assertNotIn(SECRET, str(found))
        self.assertEqual('on\n', (self.folder / 'a').read_text())
        self.assertEqual(3, len(list(check.findings(False))))
