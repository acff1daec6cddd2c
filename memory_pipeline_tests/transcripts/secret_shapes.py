"""Made-up texts in which `@@` stands for a password, or for a key."""

PASSWORDS = [
    *("DB_PASSWORD_PROD=@@", "DBPASS=@@", "DB_PASSWORD='$uper!@@'", "db:\n  password: @@", "password = @@"),
    *('env:\n  - name: DB_PASSWORD\n    value: "@@"', '{"name": "DB_PASSWORD", "value": "@@"}', "pwd: @@"),
    *(
        "curl https://a.example \\\n  -u admin:@@ \\\n  -d x=1",
        "app:@@@tcp(db:3306)/shop",
        "password: |\n  @@\nuser: a",
    ),
    *("smtp://sam@example.com:@@@smtp.example.com:587", 'password: str = "@@"', "define('DB_PASSWORD', '@@');"),
    *("echo '@@' | docker login -u sam --password-stdin", "ENV DB_PASSWORD @@", "<password>@@</password>"),
    *('<add key="DbPassword" value="@@"/>', "<key>Password</key>\n<string>@@</string>", 'var password string = "@@"'),
    *('variable "db_password" {\n  type = string\n  default = "@@"\n}', 'ds.setPassword("@@")', "**Password:** @@"),
    *("| password | @@ |", "| User | Password |\n|---|---|\n| ada | `@@` |", "**Password**: `@@`", "Password:\n@@"),
    *('os.getenv("DB_PASSWORD", "@@")', 'process.env.DB_PASSWORD || "@@"', "${DB_PASSWORD:-@@}", "requirepass @@"),
    *('requests.get(url, auth=("ada", "@@"))', "sqlcmd -S db -U sa -P @@", "ldapsearch -D cn=a -w @@", "Пароль: @@"),
    *("ALTER USER a IDENTIFIED WITH caching_sha2_password BY '@@'", "machine a\n  login b\n  password @@"),
    *(
        "パスワード：@@です",
        "密码＝@@，别改",
        "비밀번호는 @@ 입니다",
        "Das Kennwort für die Datenbank lautet @@",
        "hasło: @@",
    ),
    *("mot de passe : « @@ »", '{\\\\\\"dbPassword\\\\\\":\\\\\\"@@\\\\\\"}', "db.example.com:5432:shop:app:@@"),
    *("jdbc:oracle:thin:scott/@@@db:1521", "keytool -storepass @@", "kind: Secret\nstringData:\n  a: @@"),
    *('<Password encrypted="false">@@</Password>', "【密码】@@", "name,password\nada,@@", "credentials: ada / @@"),
    *('page.fill("#password", "@@")', "- value: @@\n  name: DB_PASSWORD", "password: &pw @@", '"passwords": ["@@"]'),
    *("<td>Password</td><td>@@</td>", "my password's @@"),
]
KEYS = [
    *("API_KEY_STAGING=@@", "curl -H 'Cookie: lang=en; sessionid=@@' https://a.example", "curl a.example -b 'sid=@@'"),
    *("DD-APPLICATION-KEY: @@", 'const apiKey: string = "@@";', "ENV API_TOKEN @@", '#define API_KEY "@@"'),
    *("aws configure set aws_secret_access_key @@", "API密钥：@@", "токен: @@", "| API key | @@ |", "token: >-\n  @@"),
    *('headers.set("X-Api-Key", "@@")', "gh secret set DEPLOY --body @@", "- name: API_TOKEN\n  value: @@"),
    *('openaiKey = "@@"', "API_KEYS=@@", '<meta name="api-key" content="@@">'),
]
WHOLE = [
    ("password: @@", secret)
    for secret in ("correcthorsebattery", "Winter.Garden2024", "Xk(9fj2Lm!q", "Größe#2024", "секретныйКод", "芝麻开门")
]
